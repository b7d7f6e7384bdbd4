import { createHash } from 'node:crypto'
import { defineExternal } from 'setpoint'
import { id, literal, postgres } from './postgres.ts'

interface DatabaseSpec {
  readonly owner: string
  readonly connectionLimit: number
  /** Whether every role of the server may connect, as it may by default. */
  readonly openToAll: boolean
}

/** A database's users may change its comment. Then the mark of the role that has its name and owns it speaks for it. */
const FIND = `
  SELECT COALESCE(substring(shobj_description(oid, 'pg_database') FROM '^[0-9a-f-]{38}$'),
      CASE WHEN pg_get_userbyid(datdba) = datname THEN shobj_description(datdba, 'pg_authid') END) AS mark,
    pg_get_userbyid(datdba) AS owner,
    datconnlimit AS "connectionLimit", has_database_privilege('public', oid, 'CONNECT') AS "openToAll"
  FROM pg_database WHERE datname = $1`

function statementsFor(name: string, { owner, connectionLimit, openToAll }: DatabaseSpec, mark: string): string {
  const database = `DATABASE ${id(name)}`
  return [
    `ALTER ${database} OWNER TO ${id(owner)}`,
    `ALTER ${database} ALLOW_CONNECTIONS true CONNECTION LIMIT ${connectionLimit.toFixed()}`,
    openToAll ? `GRANT CONNECT ON ${database} TO PUBLIC` : `REVOKE ALL ON ${database} FROM PUBLIC`,
    `COMMENT ON ${database} IS ${literal(mark)}`,
  ].join('; ')
}

export const PgDatabase = defineExternal({
  name: 'database',
  uses: { postgres },
  async observe(name, { services }) {
    const [row] = await services.postgres.query<DatabaseSpec & { mark: string | null }>(FIND, name)
    if (!row) return undefined
    const { mark, ...spec } = row
    return { mark: mark ?? undefined, spec }
  },
  // CREATE DATABASE cannot share a transaction with its mark. So it makes a draft, to which nobody can connect, and
  // one transaction gives that its name and its mark. After a crash in between, the next try starts afresh.
  async create(name, spec, { services: { postgres: server }, mark, signal }) {
    const draft = id(`draft:${createHash('sha256').update(name).digest('hex').slice(0, 32)}`)
    await server.query(`DROP DATABASE IF EXISTS ${draft}`)
    signal.throwIfAborted()
    await server.query(`CREATE DATABASE ${draft} TEMPLATE template0 ALLOW_CONNECTIONS false`)
    await server.query(`ALTER DATABASE ${draft} RENAME TO ${id(name)}; ${statementsFor(name, spec, mark)}`)
  },
  update: (name, spec, { services, mark }) => services.postgres.query(statementsFor(name, spec, mark)),
  delete: (name, { services }) => services.postgres.query(`DROP DATABASE ${id(name)} WITH (FORCE)`),
})

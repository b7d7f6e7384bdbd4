import { defineExternal } from 'setpoint'
import { id, literal, postgres } from './postgres.ts'
import { matches, verifierOf } from './scram.ts'

interface RoleSpec {
  readonly login: boolean
  /** Sorted. A session acts as the first, so that the tables it makes belong to that role and outlive the user. */
  readonly memberOf: readonly string[]
  readonly password?: string
}

const FIND = `
  SELECT shobj_description(r.oid, 'pg_authid') AS mark, rolcanlogin AS login, rolpassword AS verifier,
    ARRAY(SELECT DISTINCT pg_get_userbyid(roleid)::text FROM pg_auth_members WHERE member = r.oid ORDER BY 1) AS groups
  FROM pg_authid r WHERE rolname = $1`

function statementsFor(
  name: string,
  { login, memberOf, password }: RoleSpec,
  mark: string,
  had: readonly string[],
): string {
  const [role, [main]] = [id(name), memberOf]
  return [
    `ALTER ROLE ${role} ${login ? 'LOGIN' : 'NOLOGIN'} PASSWORD ${password ? literal(verifierOf(password)) : 'NULL'}`,
    ...had.filter((group) => !memberOf.includes(group)).map((group) => `REVOKE ${id(group)} FROM ${role}`),
    ...memberOf.filter((group) => !had.includes(group)).map((group) => `GRANT ${id(group)} TO ${role}`),
    `ALTER ROLE ${role} ${main ? `SET role = ${literal(main)}` : 'RESET role'}`,
    `COMMENT ON ROLE ${role} IS ${literal(mark)}`,
  ].join('; ')
}

export const PgRole = defineExternal({
  name: 'role',
  uses: { postgres },
  sensitive: ['password'],
  async observe(name, { services }, wanted?: RoleSpec) {
    type Row = { mark: string | null; login: boolean; verifier: string | null; groups: string[] }
    const [row] = await services.postgres.query<Row>(FIND, name)
    if (!row) return undefined
    // A password cannot be read back, only checked. Any other stands for itself by its verifier.
    const isWanted = row.verifier && wanted?.password && matches(row.verifier, wanted.password)
    const spec: RoleSpec = {
      login: row.login,
      memberOf: row.groups,
      password: isWanted ? wanted.password : (row.verifier ?? undefined),
    }
    return { mark: row.mark ?? undefined, spec }
  },
  create: (name, spec, { services, mark }) =>
    services.postgres.query(`CREATE ROLE ${id(name)}; ${statementsFor(name, spec, mark, [])}`),
  update: (name, spec, { services, mark }, found) =>
    services.postgres.query(statementsFor(name, spec, mark, found.spec.memberOf)),
  async delete(name, { services: { postgres: server }, signal }, { spec }) {
    await server.query(`ALTER ROLE ${id(name)} NOLOGIN`)
    await server.query('SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = $1', name)
    // What the user made in its own name passes to the role that owns the database, which has the database's name.
    const [group = ''] = spec.memberOf
    const [database] = await server.query('SELECT 1 FROM pg_database WHERE datname = $1', group)
    signal.throwIfAborted()
    if (database)
      await server.queryIn(group, `REASSIGN OWNED BY ${id(name)} TO ${id(group)}; DROP OWNED BY ${id(name)}`)
    await server.query(`DROP ROLE ${id(name)}`)
  },
})

import { createHash } from 'node:crypto'
import { defineController, TerminalError } from 'setpoint'
import { Secret } from 'setpoint/kinds'
import { Database } from './database.ts'
import { PgDatabase } from './pg-database.ts'
import { PgRole } from './pg-role.ts'

/** No name in Kubernetes has an underscore, so no two objects share a result. PostgreSQL would cut a name at 63 bytes. */
function nameOf(...parts: readonly string[]): string {
  const name = parts.join('_')
  return name.length < 63
    ? name
    : `${name.slice(0, 42)}_${createHash('sha256').update(name).digest('hex').slice(0, 20)}`
}

export const databases = defineController(Database, {
  owns: [PgRole, PgDatabase],
  watches: [Secret],
  async reconcile({ metadata, spec }, { apply, attempt, children, get, remove, setStatus }) {
    const { connectionLimit, retain, adopt } = spec
    const database = nameOf(metadata.namespace, metadata.name)

    // They are deleted in the reverse of this order: the users, the database, and then the role that owns it.
    await apply(PgRole, database, { login: false, memberOf: [] }, { retain, adopt })
    await apply(PgDatabase, database, { owner: database, connectionLimit, openToAll: false }, { retain, adopt })
    // One user's missing password would keep `prune` from taking another's access away.
    const wanted = [database, ...spec.users.map(({ name }) => nameOf(metadata.namespace, metadata.name, name))]
    for (const { name } of children(PgRole)) if (!wanted.includes(name)) await remove(PgRole, name)
    const logins: string[] = []
    for (const { name, passwordSecret } of spec.users)
      await attempt(async () => {
        const encoded = (await get(Secret, passwordSecret.name))?.data?.[passwordSecret.key]
        if (!encoded)
          throw new TerminalError(
            `Put the password of "${name}" under "${passwordSecret.key}" in Secret "${passwordSecret.name}".`,
            {
              reason: 'PasswordMissing',
            },
          )
        const login = nameOf(metadata.namespace, metadata.name, name)
        const password = Buffer.from(encoded, 'base64').toString()
        await apply(PgRole, login, { login: true, memberOf: [database], password }, { adopt })
        logins.push(login)
      })
    await setStatus({ database, logins })
  },
})

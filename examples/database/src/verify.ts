import { Secret } from 'setpoint/kinds'
import { defineVerification } from 'setpoint/testing'
import { startPostgres } from '../test/fixtures/server.ts'
import { Database } from './database.ts'
import { postgres } from './postgres.ts'

// The runs share one server, since each name in it begins with the run's namespace.
const server = await startPostgres()

export default defineVerification({
  services: () => [postgres.withSettings(server.settings)],
  outside: (t) => server.contents(t.namespace),
  scenarios: {
    shop: {
      steps: {
        'rotate a password': (t) => t.patch(Secret, 'shop-passwords', { stringData: { app: 'second-password' } }),
        'drop a user': (t) =>
          t.patch(Database, 'shop', {
            spec: { users: [{ name: 'app', passwordSecret: { name: 'shop-passwords', key: 'app' } }] },
          }),
      },
    },
  },
})

import { defineKind, listMap } from 'setpoint'
import { z } from 'zod'

const user = z.object({
  name: z
    .string()
    .min(1)
    .max(63)
    .regex(/^[ -~]+$/)
    .describe('The end of the name that the user logs in with.'),
  passwordSecret: z
    .object({ name: z.string().min(1), key: z.string().min(1).default('password') })
    .describe('Change the value in this Secret to rotate the password.'),
})

export const Database = defineKind({
  group: 'postgres.example.com',
  version: 'v1',
  kind: 'Database',
  description: 'A database in PostgreSQL, and the users who may connect to it.',
  spec: z.object({
    users: listMap(z.array(user).max(100), 'name').default([]),
    connectionLimit: z.int32().min(-1).default(-1).describe('-1 means no limit.'),
    retain: z.boolean().default(false).describe('Keeps the data when this object is deleted. The users still go.'),
    adopt: z
      .boolean()
      .default(false)
      .describe('Takes over what already exists under its names, such as a retained database.'),
  }),
  status: z.object({
    database: z.string().describe('Its name in PostgreSQL.'),
    logins: z.array(z.string()).describe('The names in PostgreSQL of the users that are ready.'),
  }),
  columns: [{ name: 'Database', jsonPath: '.status.database' }],
})

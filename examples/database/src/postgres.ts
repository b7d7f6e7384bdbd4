import pg from 'pg'
import { defineService } from 'setpoint'
import { z } from 'zod'

/** Every name and text in a statement goes through one of these. PostgreSQL takes no parameters in DDL. */
export const { escapeIdentifier: id, escapeLiteral: literal } = pg

export interface Postgres {
  /** Several statements in one call are one transaction. */
  query<Row extends pg.QueryResultRow>(sql: string, ...values: string[]): Promise<Row[]>
  /** Runs statements in another database, on a connection of their own. */
  queryIn(database: string, sql: string): Promise<void>
  close(): Promise<void>
}

const TIMEOUTS = { connectionTimeoutMillis: 10_000, statement_timeout: 60_000, query_timeout: 65_000 }

export const postgres = defineService({
  name: 'postgres',
  config: z.object({
    host: z.string().describe("PostgreSQL's host, or the folder of its socket."),
    port: z.int().default(5432),
    user: z.string().default('postgres').describe('A superuser.'),
    password: z.string(),
    tls: z.boolean().default(true).describe("Encrypts connections, and checks the server's certificate."),
  }),
  secrets: ['password'],
  start({ config: { tls, ...login }, log }): Postgres {
    const options = { ...login, ...TIMEOUTS, ssl: tls }
    // Without a listener, a connection that breaks while it is idle would end the process.
    const broke = (error: Error): void => log.debug(`A connection broke: ${error.message}`)
    const pool = new pg.Pool({ ...options, database: 'postgres', max: 4 }).on('error', broke)
    return {
      query: async (sql, ...values) => (await pool.query(sql, values)).rows,
      async queryIn(database, sql) {
        const client = new pg.Client({ ...options, database }).on('error', broke)
        try {
          await client.connect()
          await client.query(sql)
        } finally {
          await client.end()
        }
      },
      close: () => pool.end(),
    }
  },
  ready: (server) => server.query('SELECT 1'),
  stop: (server) => server.close(),
})

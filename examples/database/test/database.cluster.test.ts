import pg from 'pg'
import { Secret } from 'setpoint/kinds'
import { eventually, testOperator, verify } from 'setpoint/testing'
import { afterAll, expect, test } from 'vitest'
import { Database } from '../src/database.ts'
import operator from '../src/operator.ts'
import { postgres } from '../src/postgres.ts'
import { startPostgres } from './fixtures/server.ts'

const server = await startPostgres()
afterAll(server.stop)

const id = pg.escapeIdentifier
const start = () => testOperator(operator, { startOptions: { services: [postgres.withSettings(server.settings)] } })
const outsideWrites = (t: Awaited<ReturnType<typeof start>>) =>
  t.reconciles
    .flatMap(({ writes }) => writes.filter(({ external }) => external))
    .map(({ verb, kind, name }) => `${verb} ${kind.kind} ${name.replace(`${t.namespace}_`, '')}`)

test.concurrent('makes a database and its users, rotates, repairs drift, and deletes in order', async () => {
  await using t = await start()
  await t.applyFiles(new URL('../samples', import.meta.url))
  await t.ready(Database, 'shop')
  const database = `${t.namespace}_shop`
  const app = { database, user: `${database}_app`, password: 'change-this-one' }
  const reports = { database, user: `${database}_reports`, password: 'change-this-too' }
  await server.query('CREATE TABLE orders AS SELECT 1 AS n', app)
  await server.query(`GRANT CREATE ON SCHEMA public TO ${id(reports.user)}`, app)
  await server.query('SET ROLE NONE; CREATE TABLE totals AS SELECT n FROM orders', reports)

  await t.patch(Secret, 'shop-passwords', { stringData: { app: 'rotated-pässword' } })
  const rotated = { ...app, password: 'rotated-pässword' }
  await eventually(() => server.query('SELECT 1', rotated))
  await expect(server.query('SELECT 1', app)).rejects.toThrow('password authentication failed')

  await t.settled()
  const before = await server.contents(t.namespace)
  await server.query(`ALTER ROLE ${id(app.user)} PASSWORD 'by-hand'; GRANT pg_monitor TO ${id(app.user)}`)
  await server.query(`ALTER DATABASE ${id(database)} CONNECTION LIMIT 0; ALTER ROLE ${id(reports.user)} NOLOGIN`)
  await t.clock.advance('5m')
  await t.settled()
  expect(await server.contents(t.namespace)).toEqual(before)
  expect(await server.query(`SELECT pg_has_role(session_user, 'pg_monitor', 'MEMBER') AS has`, rotated)).toEqual([
    { has: false },
  ])

  // A missing password costs nobody their login.
  await t.patch(Secret, 'shop-passwords', { data: { reports: null } })
  await t.waitFor(Database, 'shop', ({ status }) =>
    status?.conditions?.some(({ reason }) => reason === 'PasswordMissing'),
  )
  await server.query('SELECT 1', reports)

  t.clear()
  await t.patch(Database, 'shop', [{ op: 'remove', path: '/spec/users/1' }])
  await t.ready(Database, 'shop')
  expect(await server.query('SELECT n FROM totals', rotated)).toEqual([{ n: 1 }])
  await t.delete(Database, 'shop')
  await t.gone(Database, 'shop')
  await t.settled()
  expect(outsideWrites(t)).toEqual([
    'delete role shop_reports',
    'delete role shop_app',
    'delete database shop',
    'delete role shop',
  ])
  expect(await server.contents(t.namespace)).toEqual({})
})

test.concurrent(
  "takes users' text as text, keeps tenants apart, and hands retained data only to one who adopts it",
  async () => {
    await using t = await start()
    const password = `hunter'; DROP ROLE postgres; --\\ $$`
    const names = [`a"; DROP ROLE postgres; --`, `b'\\`, `${'c'.repeat(62)}1`, `${'c'.repeat(62)}2`]
    const users = names.map((name) => ({ name, passwordSecret: { name: 'login' } }))
    await t.apply(Secret, 'login', { stringData: { password } })
    await t.apply(Database, 'other', { spec: {} })
    await t.apply(Database, 'odd', { spec: { users, retain: true } })
    await t.ready(Database, 'other')
    const { database, logins = [] } = (await t.ready(Database, 'odd')).status ?? {}
    expect(new Set(logins).size).toBe(4)
    for (const user of logins)
      expect(await server.query('SELECT session_user AS name', { database, user, password })).toEqual([{ name: user }])
    const login = { database, user: logins[0], password }
    await expect(server.query('SELECT 1', { ...login, database: `${t.namespace}_other` })).rejects.toThrow(
      'permission denied',
    )
    await server.query('CREATE TABLE kept AS SELECT 1 AS n', login)

    await t.delete(Database, 'odd')
    await t.gone(Database, 'odd')
    await expect(server.query('SELECT 1', login)).rejects.toThrow('password authentication failed')
    await t.apply(Database, 'odd', { spec: { users } })
    await t.waitFor(Database, 'odd', ({ status }) => status?.conditions?.some(({ reason }) => reason === 'NameTaken'))
    await t.apply(Database, 'odd', { spec: { users, adopt: true } })
    await t.ready(Database, 'odd')
    expect(await server.query('SELECT n FROM kept', login)).toEqual([{ n: 1 }])
    expect(JSON.stringify([t.reconciles, t.logs])).not.toMatch(/hunter|SCRAM/)
  },
)

// `npm run verify` runs every check.
test.concurrent(
  'survives a crash after each write to PostgreSQL',
  async () => {
    const only = ['crash/shop/external/stop']
    const report = await verify({ project: new URL('..', import.meta.url), only })
    expect(report).toMatchObject({ findings: [], cases: only })
  },
  300_000,
)

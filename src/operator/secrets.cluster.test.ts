import { expect, test } from 'vitest'
import { z } from 'zod'
import { connect } from '../client/connect.ts'
import { defineController, defineKind, defineOperator, watching } from '../index.ts'
import { ConfigMap, Secret } from '../kinds/index.ts'
import { eventually, testOperator } from '../testing/index.ts'

const Db = defineKind({ group: 'secrets.setpoint.test', version: 'v1', kind: 'Db', spec: z.object({}) })
const operatorWith = (options, more) =>
  defineOperator({ name: 'secrets', controllers: [defineController(Db, options)], ...more })

test('a report masks a value copied into another kind, and the value that it replaces', async () => {
  const operator = operatorWith(
    {
      owns: [ConfigMap],
      reads: [Secret],
      async reconcile(_, { get, apply }) {
        const { username, password } = (await get(Secret, 's')).data
        await apply(ConfigMap, 'c', { data: { dsn: `db://${atob(username)}:${atob(password)}@db` } })
      },
    },
    { publicSecretKeys: ['username'] },
  )
  await using t = await testOperator(operator)
  const dsns = () => t.reconciles.flatMap(({ writes }) => writes).filter(({ name }) => name === 'c')
  await t.apply(Secret, 's', { stringData: { username: 'app-user', password: 'first-password' } })
  await t.apply(Db, 'orders', { spec: {} })
  await eventually(() => expect(dsns()).toHaveLength(1))
  await t.stop()
  await t.apply(Secret, 's', { stringData: { username: 'app-user', password: 'second-password' } })
  await t.start()
  await eventually(() => expect(dsns()).toHaveLength(2))
  expect(dsns()[1].after.data.dsn).toBe('db://app-user:(masked)@db')
  expect(JSON.stringify(t.reconciles)).not.toContain('-password')
})

test('what a map, an index or a source throws is masked, although no reconcile has read the Secret', async () => {
  const parse = ({ data }) => JSON.parse(atob(data.config))
  let namespace
  const operator = operatorWith({
    watches: [watching(Secret, { map: parse, indexes: { broken: parse } })],
    async source() {
      const client = await connect()
      const secrets = await client.list(Secret, { namespace }).finally(() => client.close())
      secrets.forEach(parse)
    },
    reconcile() {},
  })
  await using t = await testOperator(operator, { start: false })
  namespace = t.namespace
  await t.apply(Secret, 'a', { stringData: { config: '{"password":swordfish}' } })
  await t.start()
  await t.apply(Secret, 'b', { stringData: { config: '{"password":swordfish2}' } })
  for (const who of ['"map"', 'Index', 'source'])
    await eventually(() => expect(t.logs.find(({ message }) => message.includes(who)).message).toContain('(masked)'))
  expect(JSON.stringify(t.logs)).not.toContain('swordfis')
})

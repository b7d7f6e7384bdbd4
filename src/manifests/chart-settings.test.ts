import { expect, test } from 'vitest'
import { z } from 'zod'
import { succeed, tempFolder } from '../cli/fixtures/command.ts'
import { parseManifests } from '../documents/read.ts'
import { defineOperator, defineService, defineTask } from '../index.ts'
import { chartFiles } from './chart.ts'

const backend = defineService({
  name: 'my-backend',
  config: z.object({
    endpoint: z.url().describe('Where {{ it }}\nis: here'),
    limit: z.int().default(20),
    on: z.boolean().default(true),
    zones: z.array(z.string()).optional(),
    token: z.string().default('development-token'),
  }),
  secrets: ['token'],
})
const HEAP = { name: 'NODE_OPTIONS' }
const OWN_TOKEN = { name: 'APP_MY_BACKEND_TOKEN_FILE', value: '/{{ token }}' }
const operator = defineOperator({
  name: 'app',
  tasks: [defineTask({ name: 'sweep', uses: { backend }, run() {} })],
  deployment({ spec }) {
    spec.template.spec.containers[0].args = ['--my-backend-zones=own']
    spec.template.spec.containers[0].env = [OWN_TOKEN]
  },
})
const files = Object.fromEntries(await chartFiles(operator, {}, {}))

async function container(settings) {
  const chart = tempFolder({ ...files, 'mine.json': JSON.stringify({ settings: { 'my-backend': settings } }) })
  const text = await succeed('helm', ['template', 'release', chart, '-f', `${chart}/mine.json`])
  const { object } = (await parseManifests(text, 'chart')).find((each) => each.object.kind === 'Deployment')
  return object.spec.template.spec.containers[0]
}

test("passes no setting that is not set, and keeps the author's", async () => {
  expect(await container({})).toMatchObject({ args: ['--my-backend-zones=own'], env: [OWN_TOKEN, HEAP] })
  expect(files['values.yaml']).toContain('    # Default 20.\n    limit: null\n')
  expect(JSON.stringify(files)).not.toContain('development-token')
})

test('passes settings as flags, and a secret one as a reference', async () => {
  const settings = {
    endpoint: 'http://db/$(HOME)',
    limit: 10_000_000,
    on: false,
    zones: ['a,b'],
    token: { secretName: 'mine' },
  }
  expect(await container(settings)).toMatchObject({
    args: ['endpoint=http://db/$$(HOME)', 'limit=10000000', 'on=false', 'zones=["a,b"]'].map(
      (it) => `--my-backend-${it}`,
    ),
    env: [{ name: 'APP_MY_BACKEND_TOKEN', valueFrom: { secretKeyRef: { name: 'mine', key: 'token' } } }, HEAP],
  })
})

test.each([{ token: 'hunter2' }, { endpiont: 'http://db' }])('refuses %j', async (settings) => {
  await expect(container(settings)).rejects.toThrow(Object.keys(settings)[0])
})

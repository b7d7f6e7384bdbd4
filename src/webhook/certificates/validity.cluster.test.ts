import { X509Certificate } from 'node:crypto'
import { expect, onTestFinished, test, vi } from 'vitest'
import { put, tempFolder } from '../../cli/fixtures/command.ts'
import { ConfigMap, Secret } from '../../kinds/core.ts'
import { eventually } from '../../testing/eventually.ts'
import { call } from '../fixtures/https.ts'
import { certificateFiles, install } from '../fixtures/installation.ts'
import { issueIdentity, renewalTime } from './identity.ts'
import { defineValidator, deny } from '../index.ts'

const HOUR = 3_600_000
const early = () => ({ notBefore: new Date(Date.now() + HOUR) })

async function setUp() {
  const site = await install([defineValidator(ConfigMap, { validate: () => deny('Reviewed.') })])
  const { admin, namespace, operator, home, secret } = site
  const files = (validity) => certificateFiles(`${operator}-webhook-service.${home}.svc`, validity)
  const store = (data) => admin.patch(Secret, secret, { stringData: data })
  const create = () => admin.create(ConfigMap, { metadata: { name: 'a', namespace } }, { dryRun: true })
  return { ...site, files, store, reviewed: () => eventually(() => expect(create()).rejects.toThrow('Reviewed.')) }
}

function moveClock(by) {
  const now = Date.now
  const clock = vi.spyOn(Date, 'now').mockImplementation(() => now() + by)
  onTestFinished(() => clock.mockRestore())
  return clock
}

test.each(['leaf', 'ca'])(
  'a stored certificate whose %s is not valid yet is replaced, but not in a race',
  async (part) => {
    const { admin, secret, files, store, start, reviewed } = await setUp()
    await store(await files({ [part]: early() }))
    const { lines, problems } = await start()
    await reviewed()

    const again = await files({ [part]: early() })
    await store(again)
    await eventually(() => lines.some(({ msg }) => msg.includes("Check the nodes' clocks")))
    expect(atob((await admin.get(Secret, secret)).data['tls.crt'])).toBe(again['tls.crt'])
    expect(problems()).toEqual([])
    await reviewed()
  },
)

test('a certificate that is issued while the clock is ahead works at once', async () => {
  const { start, reviewed } = await setUp()
  moveClock(2 * HOUR)
  await start()
  await reviewed()
})

test('a mounted certificate that is not valid yet fails readiness, and never displaces one that works', async () => {
  const { files, start } = await setUp()
  const certPath = tempFolder()
  put(certPath, await files({ leaf: early() }))
  const { url, lines, problems } = await start({ certPath, ready: false })
  await eventually(() => expect(problems()).toEqual([expect.stringContaining('is not valid before')]))

  const good = await files()
  put(certPath, good)
  await eventually(() => problems().length === 0)
  put(certPath, await files({ leaf: early() }))
  await eventually(() => lines.some(({ msg }) => msg.includes('the new one is not valid before')))
  expect((await call(url)).serial).toBe(new X509Certificate(good['tls.crt']).serialNumber)
})

test('a certificate is due as soon as the clock is set back before its start, and backdating does not make it due', async () => {
  const clock = moveClock(2 * HOUR)
  const identity = await issueIdentity('metrics', ['localhost'])
  expect(renewalTime(identity)).toBeGreaterThan(Date.now())
  clock.mockRestore()
  expect(renewalTime(identity)).toBeLessThan(Date.now())
  expect(renewalTime(await issueIdentity('old', ['localhost'], 0))).toBeGreaterThan(Date.now() + 240 * 24 * HOUR)
})

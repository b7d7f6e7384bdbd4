import { expect, test } from 'vitest'
import { bundle } from './bundle.ts'
import { launch, put, tempFolder } from './fixtures/command.ts'

async function built(files) {
  const code = await bundle(tempFolder(files))
  const elsewhere = tempFolder()
  put(elsewhere, { 'operator.mjs': code })
  return { ...(await launch(process.execPath, ['operator.mjs'], { cwd: elsewhere }).done), code }
}

test('is ASCII, and its text means what it did', async () => {
  const { code, stdout } = await built({
    'src/operator.ts': String.raw`/*! © Ωmega */
      export default { main: () => console.log(JSON.stringify([
        'é→😀', /^[à-ü]\→😀$/.test('é→😀'), /^\\é$/.test('\\é'), /^[😀]$/u.test('😀'), String.raw${'`'}→\n${'`'},
      ])) }`,
  })
  expect(code).not.toMatch(/[\x80-\uFFFF]/)
  expect(JSON.parse(stdout)).toEqual(['é→😀', true, true, true, '→\\n'])
})

test("leaves out Zod's other languages, unless they are used", async () => {
  const program = (setUp) => ({
    'src/operator.ts': `import { z } from 'zod'\n${setUp}
      export default { main: () => console.log(z.string().safeParse(1).error.issues[0].message) }`,
  })
  const [english, german] = [await built(program('')), await built(program('z.config(z.locales.de())'))]
  expect(english.stdout).toMatch(/^Invalid input/)
  expect(english.code).not.toContain('Eingabe')
  expect(german.stdout).toMatch(/^Ungültige Eingabe/)
})

test('runs a CommonJS dependency, and names functions in a stack trace', async () => {
  const { stderr } = await built({
    'node_modules/old/index.js': "exports.base = (path) => require('path').basename(path)",
    'src/operator.ts': `import { base } from 'old'
      function growTheClaim() { throw new Error(base('/a/full')) }
      export default { main() { growTheClaim() } }`,
  })
  expect(stderr).toMatch(/Error: full\n\s+at growTheClaim /)
})

test("loads only what it uses of Node's modules, however they are imported", async () => {
  const { stdout } = await built({
    'src/operator.ts': `import { STATUS_CODES } from 'node:http'
      import Emitter, { once } from 'node:events'
      import * as path from 'path'
      export default { async main() {
        const undici = process.moduleLoadList.some((name) => name.includes('undici'))
        console.log(STATUS_CODES[410], Emitter.once === once, path.basename('/a/b'), (await import('node:os')).EOL.length > 0, undici)
      } }`,
  })
  expect(stdout).toBe('Gone true b true false\n')
})

test.skipIf(parseInt(process.versions.node) > 26)(
  "keeps V8's young generation small, unless the user sizes it",
  async () => {
    const folder = tempFolder({
      'src/operator.ts': `import { getHeapSpaceStatistics } from 'node:v8'
      export default { main() {
        const kept = Array.from({ length: 1e6 }, (_, i) => ({ i }))
        console.log(getHeapSpaceStatistics().find((each) => each.space_name === 'new_space').space_size / 2 ** 20, kept.length)
      } }`,
    })
    put(folder, { 'operator.mjs': await bundle(folder) })
    const youngMiB = async (...flags) =>
      parseFloat((await launch(process.execPath, [...flags, 'operator.mjs'], { cwd: folder }).done).stdout)
    expect(await youngMiB()).toBeLessThanOrEqual(8)
    expect(await youngMiB('--max-semi-space-size=16')).toBeGreaterThan(8)
  },
)

test("keeps only those of Kubernetes' schemas that are imported", async () => {
  const { code, stdout } = await built({
    'src/operator.ts': `import { resourceRequirements } from 'setpoint/schemas'
      export default { main: () => console.log(Object.keys(resourceRequirements.shape).join(' ')) }`,
  })
  expect(stdout).toBe('claims limits requests\n')
  expect(code).not.toMatch(/topologyKey|livenessProbe|generateName/)
})

test('keeps every kind that is imported, also those that the SDK loads on demand', async () => {
  const { stdout } = await built({
    'src/operator.ts': `import { defineOperator } from 'setpoint'
      import { ConfigMap, CustomResourceDefinition, Deployment, Ingress, ResourceClaim, Role, StorageClass } from 'setpoint/kinds'
      globalThis.operator = defineOperator({ name: 'kinds' })
      const kinds = [ConfigMap, CustomResourceDefinition, Deployment, Ingress, ResourceClaim, Role, StorageClass]
      export default { main: () => console.log(kinds.map((each) => each?.kind).join(' ')) }`,
  })
  expect(stdout).toBe('ConfigMap CustomResourceDefinition Deployment Ingress ResourceClaim Role StorageClass\n')
})

test('holds the cron library only if a schedule is used', async () => {
  const program = (name) => ({
    'src/operator.ts': `import { defineOperator, ${name} } from 'setpoint'
      globalThis.kept = [defineOperator({ name: 'timed' }), ${name}]
      export default { main() {} }`,
  })
  expect(await bundle(tempFolder(program('nextRun')))).toContain('CronPattern')
  expect(await bundle(tempFolder(program('requeueAt')))).not.toMatch(/CronPattern|@midnight/)
})

test('holds the code for outside systems only if an external is defined', async () => {
  const program = (name) => ({
    'src/operator.ts': `import { defineOperator, ${name} } from 'setpoint'
      globalThis.kept = [defineOperator({ name: 'outside' }), ${name}]
      export default { main() {} }`,
  })
  const phrases = /things outside the cluster|ExternalLeft|ask for adoption|keeps going missing|masked, and changed/g
  // A long line is wrapped even in the middle of a string.
  const phrasesIn = async (name) =>
    new Set((await bundle(tempFolder(program(name)))).replaceAll('\\\n', '').match(phrases))
  expect((await phrasesIn('defineExternal')).size).toBe(5)
  expect([...(await phrasesIn('defineController'))]).toEqual([])
})

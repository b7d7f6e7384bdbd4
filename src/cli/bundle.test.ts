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

import { transformSync } from 'esbuild'
import fc from 'fast-check'
import { expect, test } from 'vitest'
import { addImport, addToOption } from './wire.ts'

const call = (options) => `export default defineOperator({${options}})`

test.each([
  [' controllers: [] ', ' controllers: [b] '],
  [' controllers: [a] ', ' controllers: [a, b] '],
  [" name: 'x' ", " name: 'x', controllers: [b] "],
  [' controllers ', ' controllers: [...controllers, b] '],
  [' "controllers": all(1, 2), x: 1 ', ' "controllers": [...all(1, 2), b], x: 1 '],
  [' controllers: [a].concat(c) ', ' controllers: [...[a].concat(c), b] '],
  ['\n  controllers: [\n    a, // the first ]\n  ],\n', '\n  controllers: [\n    a, // the first ]\n    b,\n  ],\n'],
  ["\r\n  name: 'x',\r\n", "\r\n  name: 'x',\r\n  controllers: [b],\r\n"],
  [
    ' deployment(d) { d.controllers = { controllers: [] } } ',
    ' deployment(d) { d.controllers = { controllers: [] } }, controllers: [b] ',
  ],
])('adds to {%j}', (before, after) => {
  expect(addToOption(call(before), 'controllers', ['b'])).toBe(call(after))
})

test.each([
  'export default defineOperator(options)',
  call('...base'),
  call('controllers: [], ...base'),
  call('') + call(''),
])('does not guess in %s', (source) => expect(addToOption(source, 'controllers', ['b'])).toBeUndefined())

test('no comment, string or regular expression misleads it', () => {
  const tricky = fc
    .array(fc.constantFrom('controllers: [', 'defineOperator({', ']', '})', ',', "'", '"', '//', '\\', '😀'))
    .map((words) => words.join(''))
  fc.assert(
    fc.property(tricky, (text) => {
      const pattern = new RegExp(`x${text.replace(/[\\[\](){}]/g, '\\$&')}`)
      const source = `// ${text}\nreturn defineOperator({ /* ${text} */ name: ${JSON.stringify(text)}, p: ${pattern}, controllers: [1 /* ${text} */] })`
      const { code } = transformSync(addToOption(source, 'controllers', ['2']))
      // oxlint-disable-next-line typescript/no-implied-eval
      expect(new Function('defineOperator', code)((options) => options)).toEqual({
        name: text,
        p: pattern,
        controllers: [1, 2],
      })
    }),
    { seed: 1, numRuns: 100 },
  )
})

test('an import follows the last one, in its style', () => {
  expect(addImport('import {\r\n  a,\r\n} from "./a.ts"; // A\r\n\r\nrun()', ['b'], './b.ts')).toBe(
    'import {\r\n  a,\r\n} from "./a.ts"; // A\r\nimport { b } from "./b.ts";\r\n\r\nrun()',
  )
})

import { expect, test } from 'vitest'
import { setpoint, tempFolder } from '../cli/fixtures/command.ts'

const failure = async (files) => (await setpoint(tempFolder({ 'package.json': {}, ...files }), 'generate')).stderr

test.for([
  ['commonjs', 'function connect() {\n  require("node:fs").readFileSync("/absent/driver.json")\n}\nconnect()'],
  ['module', 'function connect() {\n  throw new Error("no driver.json", { cause: "it is absent" })\n}\nconnect()'],
])('a %s package that throws on import is shown with its file and stack', async ([type, code]) => {
  const stderr = await failure({
    'src/operator.ts': "import 'driver'",
    'node_modules/driver/package.json': { name: 'driver', type },
    'node_modules/driver/index.js': code,
  })
  expect(stderr).toMatch(
    /^error: Cannot load src\/operator.ts: .*driver.json.*\n +at connect \(node_modules\/driver\/index.js:2:\d+\)\n +at .*node_modules\/driver\/index.js:4:1/,
  )
  expect(stderr).toContain('absent')
  expect(stderr).not.toMatch(/node:internal|operator\.mjs/)
})

test("a mistake in the author's own code takes one line, even if Setpoint throws it", async () => {
  const stderr = await failure({ 'src/operator.ts': "import { parseDuration } from 'setpoint'\nparseDuration('soon')" })
  expect(stderr).toMatch(/^error: Cannot load src\/operator.ts: .* \(.*src\/operator.ts:2\)\n$/)
})

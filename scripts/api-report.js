/**
 * Writes a report of each entry point's types to api/. With `--check`, fails if a committed report is out of date.
 * Either way it fails if a public signature names a type that no entry point exports.
 */
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { Extractor, ExtractorConfig } from '@microsoft/api-extractor'
import { root } from './bootstrap.js'

const check = process.argv.includes('--check')
const packageJsonFullPath = join(root, 'package.json')
const reportFolder = join(root, 'api')
const reportTempFolder = join(root, 'node_modules', '.cache', 'api')
const entries = Object.entries(JSON.parse(readFileSync(packageJsonFullPath, 'utf8')).exports)
  .filter(([, path]) => path.endsWith('.js'))
  .map(([name, path]) => ({ name: name.slice(2) || 'setpoint', path }))
const compilerOptions = { strict: true, module: 'nodenext', target: 'es2023', types: ['node'], skipLibCheck: true }
const quiet = { logLevel: 'none', addToApiReportFile: false }

function extract(types, apiReport, rules = {}) {
  const configObject = {
    projectFolder: root,
    mainEntryPointFilePath: types,
    newlineKind: 'lf',
    compiler: { overrideTsconfig: { compilerOptions, files: [types] } },
    apiReport,
    messages: { extractorMessageReporting: { default: quiet, ...rules }, tsdocMessageReporting: { default: quiet } },
  }
  return Extractor.invoke(ExtractorConfig.prepare({ configObject, packageJsonFullPath }), {
    localBuild: !check,
    messageCallback: (message) => (message.handled = message.logLevel !== 'error'),
  }).succeeded
}

function fail(message) {
  console.error(message)
  process.exitCode = 1
}

mkdirSync(reportFolder, { recursive: true })
for (const { name, path } of entries) {
  const types = join(root, path.replace(/\.js$/, '.d.ts'))
  if (!extract(types, { enabled: true, reportFileName: name, reportFolder, reportTempFolder }))
    fail(`api/${name}.api.md is out of date. If the change is deliberate and breaks nothing, run \`npm run api\`.`)
}

// One entry point may use a type that another exports, so they are checked together.
const together = join(reportTempFolder, 'entry-points.d.ts')
writeFileSync(
  together,
  entries.map(({ path }, i) => `import * as entry${i} from '../../../${path}'\nexport { entry${i} }\n`).join(''),
)
if (!extract(together, { enabled: false }, { 'ae-forgotten-export': { logLevel: 'error', addToApiReportFile: false } }))
  fail('Export each of these types from an entry point, or mark the member that uses it `@internal`.')

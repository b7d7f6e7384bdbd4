/**
 * Writes a report of each entry point's types to api/, and the reference to docs/api/. With `--check`, fails if a
 * committed file is out of date. Either way it fails if an export lacks its comment or example.
 */
import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { Extractor, ExtractorConfig } from '@microsoft/api-extractor'
import { readModel } from './api/model.js'
import { omissions } from './api/omissions.js'
import { referencePages } from './api/pages.js'
import { root } from './bootstrap.js'

const check = process.argv.includes('--check')
const packageJsonFullPath = join(root, 'package.json')
const reportFolder = join(root, 'api')
const referenceFolder = join(root, 'docs', 'api')
const reportTempFolder = join(root, 'node_modules', '.cache', 'api')
const entries = Object.entries(JSON.parse(readFileSync(packageJsonFullPath, 'utf8')).exports)
  .filter(([, path]) => path.endsWith('.js'))
  .map(([name, path]) => ({ name: name.slice(2) || 'setpoint', path }))
const compilerOptions = { strict: true, module: 'nodenext', target: 'es2023', types: ['node'], skipLibCheck: true }
const quiet = { logLevel: 'none', addToApiReportFile: false }

function extract(types, outputs) {
  const configObject = {
    projectFolder: root,
    mainEntryPointFilePath: types,
    newlineKind: 'lf',
    compiler: { overrideTsconfig: { compilerOptions, files: [types] } },
    ...outputs,
    messages: { extractorMessageReporting: { default: quiet }, tsdocMessageReporting: { default: quiet } },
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
const models = []
for (const { name, path } of entries) {
  const types = join(root, path.replace(/\.js$/, '.d.ts'))
  const apiJsonFilePath = join(reportTempFolder, `${name}.api.json`)
  // A type that is reachable but has no exported name is part of the API all the same.
  const everything = { enabled: true, includeForgottenExports: true }
  const apiReport = { ...everything, reportFileName: name, reportFolder, reportTempFolder }
  if (!extract(types, { apiReport, docModel: { ...everything, apiJsonFilePath } }))
    fail(`api/${name}.api.md is out of date. If the change is deliberate and breaks nothing, run \`npm run api\`.`)
  models.push({ name, ...readModel(apiJsonFilePath), values: await import(`.${path}`) })
}

for (const omission of omissions(models.flatMap(({ declarations }) => declarations))) fail(omission)

const pages = await referencePages(models)
mkdirSync(referenceFolder, { recursive: true })
for (const file of new Set([...pages.keys(), ...readdirSync(referenceFolder)])) {
  const path = join(referenceFolder, file)
  if (existsSync(path) && readFileSync(path, 'utf8') === pages.get(file)) continue
  if (check) fail(`docs/api/${file} is out of date. Run \`npm run api\`.`)
  else if (pages.has(file)) writeFileSync(path, pages.get(file))
  else rmSync(path)
}

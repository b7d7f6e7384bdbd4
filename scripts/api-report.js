/** Writes a report of each entry point's types to api/. With `--check`, fails if a committed report is out of date. */
import { mkdirSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { Extractor, ExtractorConfig } from '@microsoft/api-extractor'
import { root } from './bootstrap.js'

const check = process.argv.includes('--check')
const packageJsonFullPath = join(root, 'package.json')
const entries = Object.entries(JSON.parse(readFileSync(packageJsonFullPath, 'utf8')).exports)
  .filter(([, path]) => path.endsWith('.js'))
  .map(([name, path]) => ({ name: name.slice(2) || 'setpoint', types: join(root, path.replace(/\.js$/, '.d.ts')) }))
const compilerOptions = { strict: true, module: 'nodenext', target: 'es2023', types: ['node'], skipLibCheck: true }
const quiet = { logLevel: 'none', addToApiReportFile: false }

mkdirSync(join(root, 'api'), { recursive: true })
for (const { name, types } of entries) {
  const configObject = {
    projectFolder: root,
    mainEntryPointFilePath: types,
    newlineKind: 'lf',
    compiler: { overrideTsconfig: { compilerOptions, files: [types] } },
    apiReport: {
      enabled: true,
      reportFileName: name,
      reportFolder: join(root, 'api'),
      reportTempFolder: join(root, 'node_modules', '.cache', 'api'),
      // A type that is reachable but has no exported name is part of the API all the same.
      includeForgottenExports: true,
    },
    messages: { extractorMessageReporting: { default: quiet }, tsdocMessageReporting: { default: quiet } },
  }
  const { succeeded } = Extractor.invoke(ExtractorConfig.prepare({ configObject, packageJsonFullPath }), {
    localBuild: !check,
    messageCallback: (message) => (message.handled = message.logLevel !== 'error'),
  })
  if (succeeded) continue
  console.error(
    `api/${name}.api.md is out of date. If the change is deliberate and breaks nothing, run \`npm run api\`.`,
  )
  process.exitCode = 1
}

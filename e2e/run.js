/** `npm run test:e2e`: installs what is missing, makes the private namespaces, and runs Vitest in their network. */
import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { delimiter, join } from 'node:path'
import { bootstrap, fail, root } from '../scripts/bootstrap.js'
import { createNamespaces, enterNetwork } from './fixtures/namespaces.js'

const namespaces = await createNamespaces().catch((error) => fail(error.message))
bootstrap()
const { bundleValidator } = await import('./fixtures/bundle-validator.js')
// It compiles while the others download.
const validator = bundleValidator().catch((error) => fail(error.message))
const { installPrograms } = await import('./fixtures/programs.js')
const { recentEtcd } = await import('./fixtures/etcd.js')
const [{ folders, runtime }, etcd] = await Promise.all([installPrograms(), recentEtcd()]).catch((error) =>
  fail(error.message),
)
const { installElasticsearch } = await import('./fixtures/elasticsearch.js')
const elasticsearch = await installElasticsearch().catch((error) => fail(error.message))

// No proxy can be reached from that network, and no cluster of the user's is meant.
const foreign = /^((https?|all)_proxy|KUBECONFIG|SETPOINT_TEST_(KUBECONFIG|CONTEXT|IMAGE|WEBHOOK_HOST))$/i
const env = {
  GOGC: '300',
  ...Object.fromEntries(Object.entries(process.env).filter(([name]) => !foreign.test(name))),
  PATH: folders.join(delimiter),
  SETPOINT_E2E_PID: String(namespaces.pid),
  SETPOINT_E2E_RUNTIME: runtime,
  SETPOINT_E2E_ETCD: etcd,
  SETPOINT_E2E_ELASTICSEARCH: elasticsearch,
  SETPOINT_E2E_BUNDLE_VALIDATOR: await validator,
}
const vitest = [join(root, 'node_modules/vitest/vitest.mjs'), 'run', '--config=e2e/vitest.config.ts']
const command = [...enterNetwork(namespaces.pid), process.execPath, ...vitest, ...process.argv.slice(2)]
const tests = spawn('nsenter', command, { cwd: root, stdio: 'inherit', env })
for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => tests.kill(signal))
const [status] = await once(tests, 'exit')
await namespaces.close()
process.exit(status ?? 1)

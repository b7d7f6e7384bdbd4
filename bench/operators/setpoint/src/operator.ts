/** The benchmark's operator on Setpoint. ../../../rivals.ts describes how it is started. */
import { defineController, defineOperator, isReady } from 'setpoint'
import { ConfigMap, Deployment, Service } from 'setpoint/kinds'
import { CONCURRENCY } from '../../../contenders/protocol.ts'
import { Gadget } from '../../../contenders/setpoint/src/gadget.ts'
import { Website } from './website.ts'

let checked: Set<string> | undefined = new Set()

function check(name: string): void {
  if (checked?.add(name).size !== Number(process.env.BENCH_COUNT)) return
  checked = undefined
  process.stderr.write('All are checked.\n')
}

const websites = defineController(Website, {
  owns: [ConfigMap, Deployment, Service],
  concurrency: CONCURRENCY,
  async reconcile({ metadata: { name }, spec }, { apply, setStatus }) {
    const labels = { 'bench.setpoint.dev/site': name }
    const metadata = { labels }
    const web = {
      name: 'web',
      image: spec.image,
      ports: [{ containerPort: 8080 }],
      volumeMounts: [{ name: 'page', mountPath: '/srv' }],
    }
    const template = { metadata, spec: { containers: [web], volumes: [{ name: 'page', configMap: { name } }] } }
    await apply(ConfigMap, name, { metadata, data: { 'index.html': spec.page } })
    const deployment = await apply(Deployment, name, {
      metadata,
      spec: { replicas: spec.replicas, selector: { matchLabels: labels }, template },
    })
    await apply(Service, name, {
      metadata,
      spec: { selector: labels, ports: [{ name: 'http', port: 80, targetPort: 8080 }] },
    })
    await setStatus({ url: `http://${name}` }, { ready: isReady(deployment) })
    check(name)
  },
})

const gadgets = defineController(Gadget, {
  concurrency: CONCURRENCY,
  reconcile: ({ metadata }) => check(metadata.name),
})

export default defineOperator({
  name: 'bench',
  controllers: [process.env.BENCH_KIND === 'Gadget' ? gadgets : websites],
})

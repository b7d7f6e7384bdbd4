import { expect, test } from 'vitest'
import { StatefulSet } from '../../kinds/index.ts'
import { runWidgets, Widget, workload, writesOf } from '../fixtures/widget.ts'

test("a hand edit that would leave a StatefulSet's pod invalid is cleared, even if the server would store it", async () => {
  const container = { livenessProbe: { tcpSocket: { port: 80 } }, volumeMounts: [{ name: 'data', mountPath: '/data' }] }
  const spec = { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Gi' } } }
  const body = workload(container, { volumeClaimTemplates: [{ metadata: { name: 'data' }, spec }] })
  await using t = await runWidgets({ owns: [StatefulSet], reconcile: (_, { apply }) => apply(StatefulSet, 'w', body) })
  await t.apply(Widget, 'w', { spec: {} })
  await t.ready(Widget, 'w')
  const sidecar = { name: 'sidecar', image: 'x', volumeMounts: container.volumeMounts }
  await t.patch(StatefulSet, 'w', [
    { op: 'replace', path: '/spec/template/spec/containers/0/livenessProbe', value: { grpc: { port: 80 } } },
    { op: 'add', path: '/spec/template/spec/containers/-', value: sidecar },
  ])
  await t.settled()
  const { containers } = (await t.get(StatefulSet, 'w')).spec.template.spec
  expect(containers).toMatchObject([container, sidecar])
  expect(containers[0].livenessProbe.grpc).toBeUndefined()
  expect((await t.events(Widget, 'w')).map(({ reason }) => reason)).toContain('FieldsCleared')
  t.clear()
  await t.restart()
  await t.settled()
  expect(writesOf(t)).toEqual([])
})

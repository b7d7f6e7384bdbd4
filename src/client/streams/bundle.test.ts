import { expect, test } from 'vitest'
import { bundle } from '../../cli/bundle.ts'
import { tempFolder } from '../../cli/fixtures/command.ts'

function built(pods) {
  const source = `
    import { defineController, defineOperator, podAccess } from 'setpoint'
    import { ConfigMap } from 'setpoint/kinds'
    const controllers = [defineController(ConfigMap, { pods: ${pods}, reconcile() {} })]
    export default defineOperator({ name: 'shells', controllers })`
  return bundle(tempFolder({ 'src/operator.ts': source }))
}

test('only an operator that reaches into pods bundles the streams and the WebSocket library', async () => {
  const [plain, reaching] = await Promise.all([built('undefined'), built('podAccess({ exec: true })')])
  for (const mark of ['Sec-WebSocket-Key', 'channel.k8s.io', 'maxOutputBytes'])
    expect([mark, plain.includes(mark), reaching.includes(mark)]).toEqual([mark, false, true])
})

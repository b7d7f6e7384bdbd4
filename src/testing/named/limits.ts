/** What a test cannot use on a named cluster says so, since an empty list or an order with no effect would let it pass. */
import { ConfigError } from '../../resource/errors.ts'
import type { TestOperator } from '../kit-api.ts'
import type { OperatorInPod } from './operator-in-pod.ts'

const IN_PROCESS = ['operator', 'proxy', 'clock', 'writes', 'reconciles'] as const

export function withholdUnavailable(t: TestOperator, pod: OperatorInPod | undefined): void {
  const withhold = (member: keyof TestOperator & string, why: string): void => {
    const get = (): never => {
      throw new ConfigError(`t.${member} ${why}`)
    }
    Object.defineProperty(t, member, { get, enumerable: false })
  }
  withhold(
    'node',
    'gives orders to the simulated node, and the pods of a named cluster are real. Use the local cluster.',
  )
  for (const member of pod ? IN_PROCESS : [])
    withhold(member, "needs the operator in the test's process, and it runs as its image. Pass image: '' to this test.")
}

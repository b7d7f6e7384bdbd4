import type { Run } from './run.ts'
import { withoutWebhooks } from './script.ts'

/**
 * Does something while no controller runs, then starts the operator and lets it settle. Admission webhooks have no say
 * meanwhile. Conversions are still served, since without them not even the garbage collector can read an object.
 */
export async function whileDown(run: Run, action: () => Promise<void>): Promise<void> {
  await run.perform('Stop the operator.', () => run.stop())
  await withoutWebhooks(run, () => run.withConversions(action))
  await run.act('Start the operator.', () => run.start())
}

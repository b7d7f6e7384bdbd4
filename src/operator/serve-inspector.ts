import { createServer } from 'node:http'
import { runAt } from '../client/config/home.ts'
import type { ReconcileReport } from '../controller/api/report.ts'
import type { ManagerOptions } from '../controller/runtime/manager.ts'
import type { Inspector, InspectorOptions } from '../inspector/inspector.ts'
import type { Mask } from '../telemetry/masked-logger.ts'
import { type Address, listen, type Listening } from './address.ts'
import { FormerValues, maskReport } from './mask-report.ts'
import type { StartOptions } from './options.ts'

/** The inspector is loaded before the manager, whose reports it records, and served after it, since it reads its caches. */
export interface InspectorWiring extends Pick<ManagerOptions, 'onReconcile'> {
  serve?(parts: Pick<InspectorOptions, 'manager' | 'registry' | 'redact'>): Promise<Listening>
}

/** With no address, nothing is loaded and no listener is added, so reconciles collect no reports. */
export async function loadInspector(
  operator: string,
  address: Address | undefined,
  { onReconcile }: StartOptions,
): Promise<InspectorWiring> {
  // The callback belongs to the embedding program, and so does any `connect()` in it.
  const tell =
    onReconcile &&
    ((report: ReconcileReport, redact: Mask): void => runAt(undefined, () => onReconcile(maskReport(report, redact))))
  const former = new FormerValues()
  if (!address)
    return {
      onReconcile:
        tell && ((report, redact, hasSeenSecret) => tell(former.mask(report, redact, hasSeenSecret), redact)),
    }
  const { createInspector } = await import('../inspector/inspector.ts')
  const { host = '127.0.0.1', port } = address
  let inspector: Inspector | undefined
  return {
    onReconcile(unmasked, redact, hasSeenSecret) {
      const report = former.mask(unmasked, redact, hasSeenSecret)
      try {
        inspector?.record(report, redact)
      } finally {
        tell?.(report, redact)
      }
    },
    async serve(parts) {
      const server = createServer()
      const listening = await listen(server, 'inspector-bind-address', { host, port })
      inspector = createInspector({ ...parts, operator, bound: host })
      server.on('request', inspector.listener)
      return { url: listening.url, close: () => (inspector?.stop(), listening.close()) }
    },
  }
}

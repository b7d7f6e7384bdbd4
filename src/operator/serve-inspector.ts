import { createServer } from 'node:http'
import type { Engine } from '../controller/engine.ts'
import { type Address, listen, type Listening } from './address.ts'
import type { StartOptions } from './options.ts'

/** The inspector hears reports from an engine, and reads that engine's caches: so it is loaded before, and served after. */
export interface InspectorWiring extends Pick<StartOptions, 'onReconcile'> {
  serve?(engine: Engine): Promise<Listening>
}

/** With no address, nothing is loaded and no listener is added, so passes collect no reports. */
export async function loadInspector(
  operator: string,
  address: Address | undefined,
  { onReconcile }: StartOptions,
): Promise<InspectorWiring> {
  if (!address) return { onReconcile }
  const { createInspector } = await import('../inspector/inspector.ts')
  const { host = '127.0.0.1', port } = address
  const inspector = createInspector(operator, host)
  return {
    onReconcile(report) {
      inspector.record(report)
      onReconcile?.(report)
    },
    serve: (engine) => listen(createServer(inspector.attach(engine)), 'inspector-bind-address', { host, port }),
  }
}

/** Wraps work in OpenTelemetry spans. */
export interface Tracing {
  /** Runs `work` inside a span, which fails if it throws. `traceId` is absent when nothing is recorded. */
  span<T>(name: string, attributes: Record<string, string>, work: (traceId?: string) => Promise<T>): Promise<T>
  /** Starts a client span under the current one, if there is one, and returns the function that ends it. */
  request(name: string, attributes: Record<string, string>): ((code: number | undefined) => void) | undefined
  /** Flushes what has not been exported. */
  stop(): Promise<void>
}

export const noTracing: Tracing = {
  span: (_name, _attributes, work) => work(),
  request: () => undefined,
  stop: () => Promise.resolve(),
}

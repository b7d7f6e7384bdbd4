import type { Interceptor } from './api.ts'

/** One interceptor made of several, of which the first is the outermost. Those added to the array later count too. */
export function chain(interceptors: readonly Interceptor[]): Required<Interceptor> {
  const through =
    <Request, Reply>(
      use: (interceptor: Interceptor, request: Request, next: (request: Request) => Reply) => Reply | undefined,
    ) =>
    (first: Request, last: (request: Request) => Reply): Reply => {
      const from = (position: number, request: Request): Reply => {
        const interceptor = interceptors[position]
        if (!interceptor) return last(request)
        return use(interceptor, request, (next) => from(position + 1, next)) ?? from(position + 1, request)
      }
      return from(0, first)
    }
  return {
    call: through((each, call, next) => each.call?.(call, next)),
    list: through((each, list, next) => each.list?.(list, next)),
    watch: through((each, watch, next) => each.watch?.(watch, next)),
    stream: through((each, stream, next) => each.stream?.(stream, next)),
  }
}

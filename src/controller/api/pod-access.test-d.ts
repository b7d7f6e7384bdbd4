import { expectTypeOf, test } from 'vitest'
import { type ContextWith, defineController, defineWatcher, podAccess } from '../../index.ts'
import { ConfigMap, Node } from '../../kinds/index.ts'

declare function backUp(context: ContextWith<{ parent: typeof ConfigMap; pods: 'exec' }>): void

test('a context has what is declared, and no more', () => {
  defineController(ConfigMap, {
    pods: podAccess({ exec: { names: ['db'] }, logs: true }),
    async reconcile(_, context) {
      expectTypeOf<keyof typeof context.pods>().toEqualTypeOf<'exec' | 'logs' | 'followLogs'>()
      backUp(context)
      // @ts-expect-error A command is an array.
      await context.pods.exec('db', 'ls -l')
    },
  })
  defineWatcher(ConfigMap, {
    pods: podAccess({ logs: true }),
    // @ts-expect-error It may not exec.
    add: (_, context) => backUp(context),
  })
  defineController(ConfigMap, {
    reconcile: (_, { pods }) => void expectTypeOf<keyof typeof pods>().toBeNever(),
  })
})

test('a cluster-scoped parent names the namespace', () => {
  defineController(Node, {
    pods: podAccess({ logs: true }),
    async reconcile(_, { pods }) {
      await pods.logs({ namespace: 'shop', name: 'db' })
      // @ts-expect-error It has no namespace of its own.
      await pods.logs('db')
    },
  })
})

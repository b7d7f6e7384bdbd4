/**
 * Tests operators against a real API server, with any test runner.
 *
 * @packageDocumentation
 */
export type { VersionChoice } from '../cluster/binaries.ts'
export type { NodeTarget } from '../cluster/node/rules.ts'
export type { ManifestObject } from '../documents/read.ts'
export type { Parts } from './once/given.ts'
export type { AdvanceOptions, TestClock } from './clock.ts'
export { type TestCluster, testCluster } from './cluster.ts'
export { eventually, type WaitOptions } from './eventually.ts'
export type { TestOperator, TestOptions, TestStartOptions } from './kit-api.ts'
export type { IntendedEvent, IntendedWrite, ParentInput, Reconciled, ReconcileOnceOptions } from './once/api.ts'
export {
  given,
  type Given,
  type GivenBody,
  givenChild,
  type GivenChildOptions,
  type GivenExternal,
} from './once/given.ts'
export { reconcileOnce } from './once/reconcile-once.ts'
export { namedCluster, type NamedClusterOptions } from './named/named-cluster.ts'
export type { LogLine } from './operator-under-test.ts'
export type { Exit, Hold, SimulatedNode } from './node.ts'
export type {
  Fault,
  FaultCount,
  FaultProxy,
  ProxiedRequest,
  ProxyInterceptor,
  ProxyReply,
  RequestMatch,
} from './proxy/proxy.ts'
export type {
  Answering,
  ExecAnswer,
  ExecRequest,
  ForwardRequest,
  LogAnswer,
  LogRequest,
  NodeScripts,
  Script,
} from './scripts.ts'
export { testOperator } from './test-operator.ts'
export {
  type Check,
  defineVerification,
  type Exception,
  type FieldAdvice,
  type Scenario,
  type Step,
  type StepClock,
  type StepContext,
  type Verification,
} from '../verify/verification.ts'
export type { Finding, VerifyReport } from '../verify/report.ts'
export { verify, type VerifyOptions } from '../verify/verify.ts'

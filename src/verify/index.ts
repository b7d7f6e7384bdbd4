export {
  type Check,
  defineVerification,
  type Exception,
  type FieldAdvice,
  type Scenario,
  type Step,
  type StepContext,
  type Verification,
} from './verification.ts'
export type { Finding, VerifyReport } from './report.ts'
export { verify, type VerifyOptions } from './verify.ts'

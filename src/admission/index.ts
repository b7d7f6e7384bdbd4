export { defineConversion, defineMutator, defineValidator } from './define.ts'
export { deny } from './admission.ts'
export type {
  AdmissionContext,
  AdmissionOptions,
  AdmissionUser,
  Denial,
  IncomingOf,
  MutatorOptions,
  ValidatorOptions,
} from './admission.ts'
export type { ConversionOptions, Converted } from './conversion.ts'
export { migrateStoredObjects, type Migration } from './migrate.ts'
export type { Webhook } from './webhook.ts'

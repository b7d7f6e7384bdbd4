export { defineMutator, defineValidator } from './admission/define.ts'
export { deny } from './admission/admission.ts'
export type {
  AdmissionContext,
  AdmissionOptions,
  AdmissionUser,
  Denial,
  IncomingOf,
  MutatorOptions,
  ValidatorOptions,
} from './admission/admission.ts'
export type { ConversionOptions, Converted } from './conversion/conversion.ts'
export { defineConversion } from './conversion/define.ts'
export { migrateStoredObjects, type Migration, type MigrationOptions } from './conversion/migrate.ts'
export type { Webhook } from './webhook.ts'

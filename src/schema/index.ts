export { atomic, immutable, intOrString, listMap, listSet, opaque, quantity, withRule } from './markers.ts'
export { labelSelector } from './label-selector.ts'

export { atomic, immutable, intOrString, listMap, listSet, opaque, quantity, withRule } from './markers.ts'

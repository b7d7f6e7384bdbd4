/** Ends the key of each annotation in which a conversion keeps a field that the object's version has no place for. */
export const KEPT_SUFFIX = '.conversion.setpoint.dev/kept'

/** Whether an annotation's key, or a field's path that ends in it, is one of those. */
export function isKeptField(key: string): boolean {
  return key.endsWith(KEPT_SUFFIX)
}

/** Passwords as PostgreSQL stores them (RFC 5802). Sending only this form keeps them out of the server's log. */
import { createHash, createHmac, pbkdf2Sync, randomBytes } from 'node:crypto'

const ITERATIONS = 4096

export function verifierOf(password: string, salt: Buffer = randomBytes(16)): string {
  const salted = pbkdf2Sync(password.normalize('NFKC'), salt, ITERATIONS, 32, 'sha256')
  const key = (name: string): Buffer => createHmac('sha256', salted).update(name).digest()
  const stored = createHash('sha256').update(key('Client Key')).digest('base64')
  return `SCRAM-SHA-256$${ITERATIONS}:${salt.toString('base64')}$${stored}:${key('Server Key').toString('base64')}`
}

export function matches(verifier: string, password: string): boolean {
  const [, , salt = ''] = verifier.split(/[$:]/)
  return verifier === verifierOf(password, Buffer.from(salt, 'base64'))
}

/** Turns whatever went wrong into an HTTP status and a list of problems, each with its field if it has one. */
import { type ApiError, ConfigError, ConnectionError, isApiError } from 'setpoint/client'
import { ZodError } from 'zod'
import { type Field, FIELDS, type Problem } from './wire.ts'

export class Refusal extends Error {
  readonly code: number
  readonly problems: readonly Problem[]

  constructor(code: number, problems: string | readonly Problem[]) {
    super(`Refused with ${code}`)
    this.code = code
    this.problems = typeof problems === 'string' ? [{ message: problems }] : problems
  }
}

export function refusalOf(error: unknown): Refusal {
  if (error instanceof Refusal) return error
  if (isApiError(error)) return clusterRefusal(error)
  if (error instanceof ZodError)
    return new Refusal(
      422,
      error.issues.map(({ path, message }) => ({ field: FIELDS.find((field) => field === path[0]), message })),
    )
  if (error instanceof ConnectionError)
    return new Refusal(502, `${error.message} A write may still have happened, so look before you repeat it.`)
  if (error instanceof ConfigError) return new Refusal(500, error.message)
  console.error(error)
  return new Refusal(500, 'The app failed. Its log has the cause.')
}

function clusterRefusal({ code, reason, status, message }: ApiError): Refusal {
  const said = status.message ?? message
  if (reason === 'AlreadyExists')
    return new Refusal(409, [{ field: 'name', message: 'Another issue has this name. Choose a different one.' }])

  // A webhook's denial is only text, so its field is the one that the text mentions.
  const [, denial] = /^admission webhook "[^"]+" denied the request: (.*)/s.exec(said) ?? []
  if (denial && code < 500) return new Refusal(422, [{ field: fieldIn(denial), message: denial }])

  const causes = status.details?.causes ?? []
  if (reason === 'Invalid' && causes.length > 0)
    return new Refusal(
      422,
      causes.map(({ field, message = said }) => ({
        field: fieldIn(field ?? message),
        message: message.replace(/, regex used for validation is '.*'/, ''),
      })),
    )

  if (said.includes('failed calling webhook'))
    return new Refusal(503, `Nothing was saved, because a webhook did not answer. Is the operator running? ${said}`)
  return new Refusal(code, message)
}

function fieldIn(text: string): Field | undefined {
  const [, mentioned] = /\b(?:spec|metadata)\.(\w+)/.exec(text) ?? []
  return FIELDS.find((field) => field === mentioned)
}

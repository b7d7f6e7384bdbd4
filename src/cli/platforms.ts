/** Chooses the platforms of an image. Given a base for another platform, crane would build on it without a word. */
import { ConfigError } from '../resource/errors.ts'

const [AMD64, ARM64] = ['linux/amd64', 'linux/arm64'] as const

interface PlatformChoice {
  /** The value of `--platform`. */
  readonly flag?: string
  readonly push: boolean
  readonly base: string
  /** The platforms of the base, or none if it does not say. */
  readonly offered: readonly string[]
  /** This machine's processor, as Node names it. */
  readonly arch: string
}

interface ChosenPlatforms {
  /** The first is for the archive. */
  readonly platforms: readonly string[]
  readonly warning?: string
}

function parsePlatforms(flag: string): string[] {
  const platforms = [...new Set(flag.split(',').map((each) => each.trim()))]
  if (platforms.every((each) => /^linux\/[a-z\d]+(\/v[\d.]+)?$/.test(each))) return platforms
  throw new ConfigError(
    `--platform must be one platform or more, such as ${AMD64},${ARM64}. It is ${JSON.stringify(flag)}.`,
  )
}

/** A push is for both usual platforms. An archive holds only one, so that is this machine's, where it will be loaded. */
export function choosePlatforms({ flag, push, base, offered, arch }: PlatformChoice): ChosenPlatforms {
  const isOffered = (platform: string): boolean => offered.some((each) => `${each}/`.startsWith(`${platform}/`))
  const has = offered.length > 0 ? `is only for ${offered.join(', ')}` : 'does not name its platform'
  if (flag === undefined) {
    const [own, other] = arch === 'arm64' ? [ARM64, AMD64] : [AMD64, ARM64]
    const wanted = push ? [own, other] : [own]
    const missing = wanted.filter((each) => !isOffered(each))
    const platforms = missing.length < wanted.length ? wanted.filter(isOffered) : [offered[0] ?? own]
    if (missing.length === 0) return { platforms }
    return { platforms, warning: `The image may not run on ${missing.join(' or ')}, since its base ${base} ${has}.` }
  }
  const platforms = parsePlatforms(flag)
  if (platforms.length > 1 && !push)
    throw new ConfigError('An archive holds one platform. Add --push, or give --platform only one.')
  const missing = platforms.filter((each) => !isOffered(each))
  if (missing.length === 0 || (offered.length === 0 && platforms.length === 1)) return { platforms }
  throw new ConfigError(
    `Cannot build for ${missing.join(' or ')}: the base image ${base} ${has}. Choose another --base or --platform.`,
  )
}

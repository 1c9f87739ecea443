"""How someone signed in, in the words of RFC 8176."""

PASSWORD = ("pwd",)
MULTIPLE_FACTORS = "mfa"
CODE = ("otp", MULTIPLE_FACTORS)

# RFC 8176 §2
_WORDS = "face fpt geo hwk iris kba mca mfa otp pin pwd rba retina sc sms swk tel user vbm wia"
REGISTERED = frozenset(_WORDS.split())


def combined(*methods: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(word for method in methods for word in method))

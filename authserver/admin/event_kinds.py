"""What each kind of audit event is called. A kind that is missing here is shown by its own name."""

TITLES_BY_TOPIC = {
    "Access": {
        "consent": "Access granted",
        "consent_cancelled": "Request cancelled",
        "consent_remembered": "Logged in with earlier consent",
        "re_consent": "Access reviewed",
        "widening": "Permissions added",
        "trim": "Permissions removed",
        "revocation": "Connection ended",
        "replay": "Token replayed, connection ended",
        "service_login": "Service logged in",
        "task": "Task started",
        "token_revocation": "Token revoked",
    },
    "Use and approvals": {
        "use": "Permission used",
        "reads": "Data read",
        "refusal": "Action refused",
        "approval_request": "Approval requested",
        "approval": "Action approved",
        "approval_denial": "Action denied",
        "approval_use": "Approval used",
    },
    "Sign-in": {
        "sign_in": "Signed in",
        "sign_in_failed": "Sign-in failed",
        "sign_out": "Signed out",
        "sessions_ended": "Other browsers signed out",
        "password_changed": "Password changed",
        "password_reset_issued": "Password reset link issued",
        "password_reset": "Password reset",
        "factor_added": "Second factor added",
        "factor_removed": "Second factor removed",
        "factors_reset": "Second factors reset",
        "recovery_code_used": "Recovery code used",
        "recovery_codes_renewed": "Recovery codes renewed",
    },
    "Membership": {
        "member_added": "Member added",
        "role_change": "Role changed",
        "member_removed": "Member removed",
        "invitation_accepted": "Invitation accepted",
    },
    "Account": {
        "invitation_created": "Invitation created",
        "invitation_cancelled": "Invitation cancelled",
        "account_added": "Account added",
        "account_changed": "Account changed",
    },
    "Apps and services": {
        "app_blocked": "App blocked",
        "app_unblocked": "App unblocked",
        "app_capped": "App capped",
        "app_uncapped": "App's cap lifted",
        "app_rule_changed": "Rule for unverified apps changed",
        "client_added": "Client added",
        "client_changed": "Client changed",
        "client_secret_rotated": "Client secret replaced",
        "client_disabled": "Client disabled",
        "client_enabled": "Client enabled",
        "client_removed": "Client removed",
    },
    "User": {
        "user_added": "User added",
        "user_changed": "User changed",
        "user_disabled": "User disabled",
        "user_enabled": "User enabled",
    },
    "Server": {
        "client_registered": "Client registered itself",
        "user_removed": "User removed",
        "account_removed": "Account removed",
        "catalogue_applied": "Catalogue applied",
        "signing_key_rotated": "Signing key rotated",
        "server_key_rotated": "Server key rotated",
        "server_keys_retired": "Old server keys retired",
        "everything_revoked": "Every connection revoked",
    },
}
TITLES = {kind: title for titles in TITLES_BY_TOPIC.values() for kind, title in titles.items()}

_SHARED = ("Access", "Use and approvals", "Membership")
# A page offers as filters only the kinds that can appear on it.
ABOUT_A_USER = {topic: TITLES_BY_TOPIC[topic] for topic in (*_SHARED, "Sign-in", "User")}
ABOUT_AN_ACCOUNT = {topic: TITLES_BY_TOPIC[topic] for topic in (*_SHARED, "Account", "Apps and services")}


def title_of(kind: str) -> str:
    return TITLES.get(kind) or kind.replace("_", " ").capitalize()

import hashlib
import json


def digest(*parts: object) -> str:
    """Names some JSON values together. Stored keys are made of these, so the recipe cannot change."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()

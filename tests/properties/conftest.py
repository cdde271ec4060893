from hypothesis import HealthCheck, settings

# `pytest tests/properties --hypothesis-profile=thorough` looks further, with a new seed each time.
_ANY_MACHINE = {"deadline": None, "database": None, "suppress_health_check": [HealthCheck.too_slow]}
settings.register_profile("seeded", derandomize=True, max_examples=150, **_ANY_MACHINE)
settings.register_profile("thorough", derandomize=False, max_examples=3000, **_ANY_MACHINE)
if settings.get_current_profile_name() != "thorough":
    settings.load_profile("seeded")

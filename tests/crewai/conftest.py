collect_ignore = ["inside"]  # test_inside.py runs those, in CrewAI's environment

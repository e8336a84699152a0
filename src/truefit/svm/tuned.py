TunedSVC = TunedSVR = None

"""Running a sweep: the job queue, and the workers that empty it, in process or on Ray."""

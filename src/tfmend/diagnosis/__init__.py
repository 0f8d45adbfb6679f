"""Why a run failed, and what it left behind. Pure."""

"""Where evidence comes from: files, folders, the backend and .tfmend/."""

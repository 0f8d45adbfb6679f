"""Fetching a state's past versions from wherever they are kept.

source.py has the interface, choose.py picks the source for a root module, and reading.py turns its versions into
states. s3.py, gcs.py, azure.py, hcp.py, gitlab.py and local.py are the sources, and share remote.py and web.py. git.py
adds the configuration as it was when each version was written.
"""

# shellcheck shell=bash
# The tutorial starts its own stand-in model, and needs only Python.
need_debian python3 python3

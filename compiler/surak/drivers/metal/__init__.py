"""The `metal` devices, on PyObjC. They are tested against a fake, and have not run on a Mac."""

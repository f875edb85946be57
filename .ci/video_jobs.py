"""Find a person in a video with an installed command.

PYTHONPATH=. python .ci/video_jobs.py PATH/TO/asc-index NEW_FOLDER
"""

import json
import os
import subprocess
import sys
from pathlib import Path

from asc_index import samples
from tests.films import write_story

command, folder = sys.argv[1], Path(sys.argv[2])
(folder / "videos").mkdir(parents=True)
write_story(folder / "videos" / "story.mp4")
os.environ.pop("PYTHONPATH", None)  # the command must use what it installed


def run(*words):
    return json.loads(subprocess.check_output([command, *words, "--json"], cwd=folder))


built = run("build", "videos", "--workers", "1")
assert (built["added"], built["faces"], built["failed"]) == (1, 4, []), built
[hit] = run("search", str(samples.hopper()))["hits"]
assert [each["start"] for each in hit["appearances"]] == [0, 8.5], hit
print("Videos work with the extra.")

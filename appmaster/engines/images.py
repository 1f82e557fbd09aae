"""Whether an engine can run the images that a spec names."""

import os

from appmaster.engines import registry
from appmaster.engines.registry import Images
from appmaster.errors import SpecError
from appmaster.spec.model import Spec


def check_images(spec: Spec, engine: str) -> None:
    support = registry.images(engine)
    problems = [
        f"runnables.{runnable.name}.image: {problem}"
        for runnable in spec.runnables.values()
        if runnable.image and (problem := _problem(runnable.image, engine, support))
    ]
    if problems:
        raise SpecError(*problems)


def _problem(image: str, engine: str, support: Images) -> str:
    from appmaster.spec.images import is_path  # it brings in much of the spec's loader

    if support is Images.REFUSED:
        return f"the {engine} engine runs no images. Remove `image`, and ship the programs in `environment`."
    if support is Images.NATIVE and (is_path(image) or "://" in image):
        return f"the {engine} engine takes images only from a registry. Push {image} to one, and name it."
    if is_path(image) and not os.path.exists(image):
        return f"{image} does not exist. Paths are relative to the spec."
    return ""

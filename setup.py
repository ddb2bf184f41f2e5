"""The scenarios ship inside the package, which pyproject.toml cannot say beside its search for packages."""

from setuptools import find_packages, setup

setup(
    packages=[*find_packages(include=["irm_symbolic*"]), "irm_symbolic.scenarios"],
    package_dir={"irm_symbolic": "irm_symbolic", "irm_symbolic.scenarios": "scenarios"},
)

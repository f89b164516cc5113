"""The bundled synthetic samples. Their ground truth is used only for evaluation."""

from dataclasses import dataclass
from pathlib import Path

SAMPLES_DIRECTORY = Path(__file__).parent
GROUND_TRUTH_FILENAME = "truth.csv"
DEFAULT_SAMPLE = "customers"


@dataclass(frozen=True)
class SampleDataset:
    """A bundled directory of source files and their ground truth."""

    name: str
    title: str
    description: str
    preset: str
    record_count: int

    @property
    def files(self) -> list[Path]:
        return sorted(
            path
            for path in (SAMPLES_DIRECTORY / self.name).glob("*.csv")
            if path != self.answer_key
        )

    @property
    def answer_key(self) -> Path:
        return SAMPLES_DIRECTORY / self.name / GROUND_TRUTH_FILENAME


_SAMPLE_DATASETS = (
    SampleDataset(
        "customers",
        "Three brands' customers",
        "Three files with no shared id. Families share emails, phones and names.",
        "people",
        1600,
    ),
    SampleDataset(
        "businesses",
        "A business directory",
        "Profile pages, site builders, neighbours in one building and a chain of 36 branches.",
        "businesses",
        1400,
    ),
    SampleDataset(
        "creators",
        "Creator accounts",
        "Handles across six platforms, with lookalikes and shared managers.",
        "creators",
        1400,
    ),
    SampleDataset(
        "listings",
        "Product listings",
        "Three shops' catalogues, in which one digit or one capacity makes another product.",
        "listings",
        1300,
    ),
    SampleDataset(
        "suppliers",
        "Suppliers and branches",
        "Are a firm's branches one supplier? Answer a few, and watch it learn.",
        "businesses",
        900,
    ),
    SampleDataset(
        "vendors",
        "A vendor master",
        "Duplicate accounts, sister companies and changed bank details.",
        "businesses",
        400,
    ),
)
SAMPLES = {sample.name: sample for sample in _SAMPLE_DATASETS}

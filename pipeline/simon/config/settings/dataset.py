"""The section `dataset`."""

from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, Field

from simon.core.schema import Section, Text, as_list, setting, spelled
from simon.eeg.reader_options import ReaderOptions

EVENT_COLUMNS = ("subject", "session", "recording", "onset", "image", "split", "concept", "category")

# Only the data sets know their names, and which settings apply to them, so they check both.
_DatasetName = Annotated[Text, AfterValidator(lambda typed: typed.strip().casefold())]
_EventColumn = Annotated[str, BeforeValidator(lambda typed: spelled(typed, EVENT_COLUMNS))]
_Texts = Annotated[list[Text], BeforeValidator(as_list)]


class DatasetSettings(Section):
    """These settings say which data are read. All keys but `name` are for your own recordings."""

    name: _DatasetName = setting(
        "things-eeg2",
        "The data set is `things-eeg2` or `things-eeg2-preprocessed`, or your own as `recordings` or `bids`.",
        "`things-eeg2` starts from the raw recordings. See [Data and weights](data.md), and "
        "[how to bring your own](own-recordings.md).",
    )
    folds: int = setting(
        5,
        "If your events give no train and test split, cross-validation uses this many folds.",
        "A [fold](evaluation.md#folds) holds whole concepts.",
        ge=2,
        le=100,
    )
    columns: dict[_EventColumn, Text] = setting(
        {},
        "This says what your table of events calls each column, as in `{image: stimname}`.",
        "See [a table with other columns and rows](own-recordings.md#a-table-with-other-columns-and-rows).",
    )
    select: dict[Text, Annotated[_Texts, Field(min_length=1)]] = setting(
        {},
        "Only the rows with these values are trials, as in `{trial_type: [Famous]}`.",
    )
    montage: str | None = setting(
        None,
        "One of MNE's montages, such as `biosemi128`, places the electrodes. "
        "`null` takes the positions in the files.",
        "The positions decide the [channel groups](cleaning.md#channels).",
    )
    ignore_channels: Annotated[_Texts, AfterValidator(sorted)] = setting(
        [],
        "These channels are not read, as in `[M1, M2]`.",
    )
    reader_options: ReaderOptions = setting(
        {},
        "These arguments are passed to MNE's reader, as in `{data_format: int32}`.",
    )

"""Put genai-prices' public usage records through the ledger, and compare with the prices recorded beside them.

    python bench/prices.py GENAI_PRICES_CHECKOUT [--installed-prices]

Prices get corrected, so the checkout's own price list is used unless the installed one is asked for.
"""

import asyncio
import json
import runpy
import sys
from datetime import UTC, datetime
from decimal import Decimal
from pathlib import Path

from genai_prices.data_snapshot import DataSnapshot, set_custom_snapshot
from pydantic_ai.direct import model_request
from pydantic_ai.messages import ModelRequest, ModelResponse, TextPart
from pydantic_ai.models import Model
from pydantic_ai.usage import RequestUsage

from deepcli.deps import DeepAgentDeps
from deepcli.features.meter import MeteredModel
from deepcli.ledger import Ledger
from deepcli.log import Log

PRICED_AT = datetime(2025, 11, 6, 12, tzinfo=UTC)  # as in the data set's own script


class Recorded(Model):
    """Answers with one record's usage."""

    model_name = system = ""

    def __init__(self, provider, name, usage):
        super().__init__()
        self.system, self.model_name, self.usage = provider, name, RequestUsage(**usage)

    async def request(self, messages, model_settings, model_request_parameters):
        return ModelResponse(
            [TextPart("")], usage=self.usage, model_name=self.model_name, provider_name=self.system, timestamp=PRICED_AT
        )


def priced_readings(record):
    """A record holds one reading for each provider whose format it fits."""
    for extracted in record["extracted"]:
        for reading in extracted["extractors"]:
            if "input_price" in reading:
                parts = Decimal(reading["input_price"]) + Decimal(reading["output_price"])
                yield reading["provider_id"], extracted["usage"], Decimal(reading.get("total_price", parts))


async def main(checkout):
    if "--installed-prices" not in sys.argv:
        data = runpy.run_path(checkout / "packages/python/genai_prices/data.py", run_name="genai_prices.recorded")
        set_custom_snapshot(DataSnapshot(data["providers"], from_auto_update=False))
    records = json.loads((checkout / "tests/dataset/usages.json").read_text())
    conversation = Log().start(".")
    deps = DeepAgentDeps(ledger=Ledger(conversation))
    cases = [(n, record["model"], *reading) for n, record in enumerate(records) for reading in priced_readings(record)]
    for _, model, provider, usage, _ in cases:
        await model_request(MeteredModel(Recorded(provider, model, usage), deps), [ModelRequest.user_text_prompt("")])

    reloaded = Ledger(conversation).charges
    different = [(case, charge) for case, charge in zip(cases, reloaded, strict=True) if charge.dollars != case[-1]]
    priced, wrong = {case[0] for case in cases}, {case[0] for case, _ in different}
    print(f"{len(records)} records, {len(priced)} with a price, {len(priced - wrong)} the same in every reading")
    print(f"{len(cases)} readings, {len(different)} different")
    for (_, model, provider, _, recorded), charge in different:
        print(f"  {provider}:{model}: recorded {recorded}, ledger {charge.dollars}")
    return bool(different)


if __name__ == "__main__":
    sys.exit(asyncio.run(main(Path(sys.argv[1]))))

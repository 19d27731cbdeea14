from prometheus_client.parser import text_string_to_metric_families


def catalog_age(client, url=""):
    """The gauge that the manual says to alert on."""
    response = client.get(f"{url}/metrics").raise_for_status()
    families = {family.name: family for family in text_string_to_metric_families(response.text)}
    return families["skill_registry_catalog_age_seconds"].samples[0].value

"""`takt bench`: Takt beside CTranslate2, on the same checkpoint, cores and sentences."""

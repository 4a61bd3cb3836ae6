"""A pattern for the currency beside an amount.

Not any three capitals will do, or the reference INV1001 would be a number.
"""

# ISO 4217, with codes that were withdrawn lately, and a few in use beside it.
_CODES = """
    AED AFN ANG AOA ARS AUD AWG AZN BAM BBD BDT BGN BHD BIF BMD BND BRL BSD BTN BWP BYN BYR BZD CAD
    CDF CHF CLF CLP CNH CNY CRC CUC CVE CZK DJF DKK DOP DZD EEK EGP ERN ETB EUR FJD FKP GBP GHS GIP
    GMD GNF GTQ GYD HKD HNL HRK HTG HUF IDR ILS INR IQD IRR ISK JMD JOD JPY KES KGS KHR KMF KPW KRW
    KWD KYD KZT LAK LBP LKR LRD LSL LTL LVL LYD MDL MGA MKD MMK MNT MRO MRU MUR MVR MWK MXN MYR MZN
    NAD NGN NIO NOK NPR NZD OMR PAB PGK PKR PLN PYG QAR RMB RSD RUB RWF SAR SBD SCR SDG SEK SGD SHP
    SLE SLL SRD SSP STN SYP SZL THB TJS TMT TND TTD TWD TZS UAH UGX USD UYU UZS VED VEF VES VND VUV
    WST XAF XAG XAU XCD XCG XDR XOF XPF YER ZAR ZMW ZWG ZWL BTC XBT XMR XRP USDC USDT
"""
# These also start names, as in TOP10 and AMD64, so before bare digits they need a space.
_WORDS = "ALL AMD BOB COP CUP ETH GEL MAD MOP PEN PHP RON SOS STD SVC TOP TRY"
_SIGNS = r"[A-Z]{0,3}\p{Sc}|kr\.?|zł|Kč|Ft|Rs\.?|Rp"

CURRENCY = "(?:" + "|".join([_SIGNS, *_CODES.split(), *_WORDS.split()]) + ")"
NAME = rf"^(?:{'|'.join(_WORDS.split())})-?[0-9]+$"

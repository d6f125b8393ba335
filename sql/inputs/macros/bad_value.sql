-- The reason to reject a field that is not what it should be, or null. The field itself stays out
-- of the reason, so that reasons can be counted and hold no personal data.
create macro bad_value(name, text, is_good, expected) as
    case
        when is_good then null
        when is_missing(text) then name || ' is missing'
        else name || ' is not ' || expected
    end
